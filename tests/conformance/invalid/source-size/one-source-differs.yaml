nnspec: 1
topology: [2, 2, 3, 2]
layers:
  - name: stem
    activation: tanh
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
  - name: wide
    activation: softsign
    neurons:
      - weights: [1, -2]
      - weights: [0.5, 0.25]
      - weights: [-3, 1]
  - sources: [stem, wide]
    wiring: one_to_one
    activation: identity
    neurons:
      - weights: [1, 0.5]
      - weights: [-2, 3]
