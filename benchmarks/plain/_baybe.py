"""BayBE's default campaign on the replays of `suggestions.py`. Prints a line of JSON for each.

Run it from the benchmarks' folder, in an environment that has BayBE: python -m plain._baybe > baybe.jsonl
Use release 0.14 or later, since earlier ones send telemetry.
"""

import json
import time
import warnings

from baybe import Campaign, __version__
from baybe.parameters import NumericalDiscreteParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget
from baybe.utils.random import set_random_seed
from replays import SEEDS, pools, replay


def count(pool, seed):
    set_random_seed(seed)
    rows = pool.to_pandas()
    inputs = rows.drop(columns="y")
    parameters = [NumericalDiscreteParameter(name, sorted(set(inputs[name]))) for name in inputs]
    campaign = Campaign(
        SearchSpace.from_dataframe(inputs, parameters),
        NumericalTarget("y").to_objective(),
        allow_recommending_already_measured=False,
    )
    position = {tuple(row): at for at, row in enumerate(inputs.to_numpy())}

    def choose(tested):
        campaign.add_measurements(rows.iloc[tested[len(campaign.measurements) :]])
        return position[tuple(campaign.recommend(batch_size=1)[inputs.columns].iloc[0])]

    return replay(pool, seed, choose)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = pools()
    for seed in SEEDS:
        for name, pool in tables.items():
            started = time.process_time()
            found = {"table": name, "seed": seed, "count": count(pool, seed), "release": __version__}
            print(json.dumps(found | {"seconds": time.process_time() - started}), flush=True)
