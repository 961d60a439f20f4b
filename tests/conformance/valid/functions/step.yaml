nnspec: 1
topology: [1, 1]
layers:
  - activation: step
    neurons:
      - weights: [1.0]
