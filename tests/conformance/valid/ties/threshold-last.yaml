nnspec: 1
topology: [2, 1]
layers:
  - activation: step
    neurons:
      - weights: [1, 1]
        threshold: -1
