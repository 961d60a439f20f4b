nnspec: 1
topology: [1, 1]
outputs:
  - {offset: 10, scale: 4}
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
