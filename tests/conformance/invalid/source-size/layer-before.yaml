nnspec: 1
topology: [2, 3, 2]
layers:
  - name: wide
    activation: softsign
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
  - wiring: one_to_one
    activation: identity
    neurons:
      - weights: [1]
      - weights: [2]
