"""The five studies of Chaabouni et al. (2019)."""
