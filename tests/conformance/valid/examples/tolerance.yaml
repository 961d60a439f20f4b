nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [2]
tolerance: 0.01
examples:
  - {input: [500], output: [1009]}
  - {input: [500], output: [1011]}
  - {input: [0], output: [0.009]}
