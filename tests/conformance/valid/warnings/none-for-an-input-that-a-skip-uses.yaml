nnspec: 1
topology: [2, 1, 1]
layers:
  - name: stem
    activation: tanh
    neurons:
      - weights: [1, 0]
  - sources: [stem, inputs]
    activation: identity
    neurons:
      - weights: [1, 2, 3]
