nnspec: 1
topology: [5, 1]
inputs:
  - name: age
  - {name: size, categories: [S, M, L]}
  - {name: price, scale: 10}
layers:
  - activation: identity
    neurons:
      - weights: [1, 2, 4, 8, 16]
