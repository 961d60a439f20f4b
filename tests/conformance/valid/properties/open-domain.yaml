nnspec: 1
topology: [1, 1]
inputs:
  - name: a
layers:
  - activation: tanh
    neurons:
      - weights: [1]
properties:
  - name: p1
    within: {y1: [-1, 1]}
  - name: p2
    within: {y1: [-0.9, 1]}
