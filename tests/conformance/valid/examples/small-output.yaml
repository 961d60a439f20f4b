nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [1]
examples:
  - input: [4.7e-9]
    output: [4.7e-9]
  - input: [-4.7e-8]
    output: [4.7e-9]
  - input: [4.7004e-9]
    output: [4.7e-9]
  - input: [4.71e-9]
    output: [4.7e-9]
