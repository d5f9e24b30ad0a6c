"""Knowledge compilation: rules as smooth d-DNNF circuits (Darwiche and Marquis, 2002)."""
