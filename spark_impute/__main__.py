"""``python -m spark_impute``."""

from spark_impute.etl.cli import main

if __name__ == "__main__":
    main()
