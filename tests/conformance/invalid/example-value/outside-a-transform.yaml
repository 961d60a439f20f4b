nnspec: 1
topology: [1, 1]
inputs:
  - transform: log
layers:
  - activation: identity
    neurons:
      - weights: [1]
examples:
  - input: [1]
    output: [0]
  - input: [-1]
    output: [0]
