"""Run a job on a cluster.

spark-submit --py-files spark_impute-*.whl jobs/impute.py conf/nightly_apply.toml --set date=2024-05-01
"""

import sys

from spark_impute.etl.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
