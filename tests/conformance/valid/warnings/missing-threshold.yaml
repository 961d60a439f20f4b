nnspec: 1
topology: [1, 3]
layers:
  - activation: identity
    neurons:
      - weights: [1]
        threshold: 0.5
      - weights: [2]
        threshold: 0.5
      - weights: [3]
