nnspec: 1
topology: [1, 2, 1]
inputs:
  - range: [0, 1]
layers:
  - activation: relu
    neurons:
      - weights: [1]
        threshold: -1.5
      - weights: [2]
        threshold: -1.5
  - activation: identity
    neurons:
      - weights: [1, -3]
        threshold: 0
