nnspec: 1
topology: [4, 2, 2]
layers:
  - activation: relu
    neurons:
      - weights: [0.1, 0.1, 0.1, 0.4]
      - weights: [0.4, 0.1, 0.1, 0.1]
  - activation: identity
    neurons:
      - weights: [1, 0]
        threshold: -0.7
        activation: step
      - weights: [0, 1]
        threshold: -0.7
        activation: step
