nnspec: 1
topology: [4, 2]
layers:
  - activation: step
    neurons:
      - weights: [0.1, 0.1, 0.1, 0.4]
        threshold: -0.7
      - weights: [0.4, 0.1, 0.1, 0.1]
        threshold: -0.7
