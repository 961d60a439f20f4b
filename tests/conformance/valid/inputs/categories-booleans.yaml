nnspec: 1
topology: [2, 1]
inputs:
  - categories: [false, true]
    missing: false
layers:
  - activation: identity
    neurons:
      - weights: [2, 5]
examples:
  - input: [true]
    output: [5]
  - input: [null]
    output: [2]
