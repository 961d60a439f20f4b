nnspec: 1
topology: [2, 2, 2]
layers:
  - wiring: one_to_one
    activation: tanh
    neurons:
      - weights: [2]
      - weights: [-0.5]
  - name: block
    activation: softsign
    neurons:
      - weights: [2, -1]
      - weights: [0.25, 3]
