nnspec: 1
topology: [2, 1]
inputs:
  - name: a
    range: [0, 4]
  - name: b
    clip: [-1, 1]
classes: [false, true]
layers:
  - activation: sigmoid
    neurons:
      - weights: [1, -2]
properties:
  - name: p1
    when: {a: [3, null]}
    class: true
  - name: p2
    class: true
