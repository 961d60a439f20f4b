nnspec: 1
topology: [2, 2, 2]
layers:
  - name: stem
    sources: [inputs]
    activation: tanh
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
  - sources: [stem]
    wiring: dense
    activation: softsign
    neurons:
      - weights: [2, -1]
      - weights: [0.25, 3]
