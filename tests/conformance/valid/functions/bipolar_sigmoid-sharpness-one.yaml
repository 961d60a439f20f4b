nnspec: 1
topology: [1, 1]
layers:
  - activation: {function: bipolar_sigmoid, sharpness: 1}
    neurons:
      - weights: [1.0]
