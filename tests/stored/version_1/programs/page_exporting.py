import numpy as np
from scipy import sparse

import robomdp

robomdp.run(steps=50, seed=0, log="runs/a")
print(robomdp.export("runs/a", "parquet", "a.parquet").recipe)  # a.parquet.toml

robomdp.estimate("runs/a").save("model.npz")
robomdp.export("model.npz", "npz", "tables.npz")
P, R = sparse.load_npz("tables.npz"), np.load("tables.npz")["R"]
