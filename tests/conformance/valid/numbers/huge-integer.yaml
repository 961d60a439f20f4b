nnspec: 1
topology: [1, 1]
layers:
  - activation: identity
    neurons:
      - weights: [123456789012345678901234567890]
