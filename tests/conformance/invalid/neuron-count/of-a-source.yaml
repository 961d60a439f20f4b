nnspec: 1
topology: [2, 2, 2, 1]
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
    activation: identity
    neurons:
      - weights: [1, 2, 3, 4, 5]
