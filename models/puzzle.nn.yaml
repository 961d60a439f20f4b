nnspec: 1
name: puzzle
description: The example of the CodeAbbey puzzle "Neural Network Calculation", with its published answers.
topology: [2, 3, 2]
layers:
  - name: hidden1
    activation: {function: bipolar_sigmoid, sharpness: 2.0}
    neurons:
      - name: n1
        weights: [1.0, -1.0]
        threshold: 0.0
      - name: n2
        weights: [1.0, 1.0]
        threshold: 0.0
      - name: n3
        weights: [-1.0, 1.0]
        threshold: 0.0
  - name: output
    activation: {function: bipolar_sigmoid, sharpness: 2.0}
    neurons:
      - name: y1
        weights: [1.0, -0.5, -0.5]
        threshold: 0.0
      - name: y2
        weights: [-0.5, -0.5, 1.0]
        threshold: 0.0
examples:
  - input: [-1.0, 1.0]
    output: [-0.8949073, 0.8949073]
  - input: [0.7, 0.7]
    output: [-0.41585997, -0.41585997]
  - input: [0.5, -0.5]
    output: [0.8152177, -0.8152177]
