nnspec: 1
topology: [1, 1]
layers:
  - activation: relu
    neurons:
      - weights: [1.0]
