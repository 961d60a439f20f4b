nnspec: 1
topology: [1, 1]
outputs:
  - transform: {function: box_cox, lambda: -0.75}
layers:
  - activation: identity
    neurons:
      - weights: [1]
