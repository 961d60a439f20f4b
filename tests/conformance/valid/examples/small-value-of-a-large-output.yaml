nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1]
examples:
  - input: [0.001]
    output: [0.001]
  - input: [-4.7e-8]
    output: [4.7e-9]
