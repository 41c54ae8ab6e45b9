"""The indexed data of the Rasch ipsative model, their validation, and linking designs."""
