nnspec: 1
topology: [2, 2, 2, 2]
layers:
  - name: stem
    activation: tanh
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
  - name: block
    activation: softsign
    neurons:
      - weights: [2, -1]
      - weights: [0.25, 3]
  - sources: [stem, block]
    activation: identity
    neurons:
      - weights: [1, 2, 3, 4]
      - weights: [5, 6, 7]
