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
    when: {a: [2, null]}
    class: up
  - name: p2
    class: [up, side]
  - name: p3
    when: {a: [1, null]}
    class: [up, side]
