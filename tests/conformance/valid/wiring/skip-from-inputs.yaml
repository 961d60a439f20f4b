nnspec: 1
topology: [2, 3, 1]
layers:
  - name: wide
    activation: softsign
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
  - sources: [wide, inputs]
    activation: identity
    neurons:
      - weights: [1, 2, 3, -4, 5]
