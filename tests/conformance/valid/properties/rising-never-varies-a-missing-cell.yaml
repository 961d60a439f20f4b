nnspec: 1
topology: [1, 1]
inputs:
  - name: a
    missing: -9
    range: [1, 4]
layers:
  - activation: gaussian
    neurons:
      - weights: [-1]
properties:
  - name: p1
    falling: {y1: a}
