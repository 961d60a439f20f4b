nnspec: 1
topology: [2, 1]
inputs:
  - name: a
    range: [0, 4]
  - name: b
    clip: [-1, 1]
layers:
  - activation: tanh
    neurons:
      - weights: [1, -2]
properties:
  - name: p1
    falling: {y1: [b]}
  - name: p2
    falling: {y1: [a]}
