nnspec: 1
topology: [2, 1]
layers: []
