nnspec: 1
topology: [1, 2, 1]
layers:
  - activation: relu
    neurons:
      - weights: [1]
        threshold: 0.5
      - weights: [2]
        threshold: 0.5
  - activation: identity
    neurons:
      - weights: [1, -3]
