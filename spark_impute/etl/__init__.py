"""The ETL job and its command line. Importing this package imports neither Spark nor pandas."""
