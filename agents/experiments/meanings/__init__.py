"""Studies of other meanings and other grammars: attributes, scenes and perturbed languages."""
