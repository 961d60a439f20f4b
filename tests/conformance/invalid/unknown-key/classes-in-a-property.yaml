nnspec: 1
topology: [2, 3]
inputs:
  - name: a
    range: [0, 4]
  - name: b
    clip: [-1, 1]
classes: [up, side, down]
layers:
  - activation: identity
    neurons:
      - weights: [1, 0.5]
      - weights: [0.25, 1]
      - weights: [-1, 0.25]
properties:
  - name: p1
    classes: [up]
