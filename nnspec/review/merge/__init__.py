"""Three-way merge by layer, neuron and weight.

`plan` gives each input, layer and neuron one identity across the three versions. `document` builds the merged model
from that, letting one side win every conflict. If there were any, `files` has it built again for the other side, and
`markers` encloses the lines in which the two differ.
"""
