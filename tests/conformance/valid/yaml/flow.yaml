{nnspec: 1, topology: [2,1], layers: [{activation: tanh, neurons: [{weights: [0.5,-1.25], threshold: 0.1}]}]}
