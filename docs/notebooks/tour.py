# Databricks notebook source
# MAGIC %md
# MAGIC # A tour of spark_impute
# MAGIC Install the wheel first, without the `[spark]` extra: `%pip install /Volumes/.../spark_impute-*.whl`

# COMMAND ----------

from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.regression import LinearRegression
from pyspark.sql import SparkSession

import spark_impute as si

spark = SparkSession.builder.getOrCreate()
homes = spark.range(2_000, numPartitions=2).selectExpr("int(1 + id % 6) AS rooms", "randn(10) AS luck")
homes = homes.selectExpr(
    "rooms", "20 + 20 * rooms + 8 * luck AS area", "IF(rooms > 3, 'house', 'flat') AS kind"
)
homes = homes.selectExpr("*", "3 * area + 20 * randn(20) AS price")
holed = si.ampute(homes, 0.2, cols=["rooms", "area", "kind"], seed=1)

# COMMAND ----------

# MAGIC %md ## What is missing?

# COMMAND ----------

print(si.profile(holed))
print(si.little_mcar_test(holed))

# COMMAND ----------

# MAGIC %md ## Fill it

# COMMAND ----------

model = si.ChainedImputer(labelCol="price").fit(holed)
model.transform(holed).show(5)

# COMMAND ----------

# MAGIC %md ## Predict, with the imputer fitted on training rows only

# COMMAND ----------

train, test = holed.randomSplit([0.8, 0.2], seed=1)
pipeline = si.ImputePipeline(
    imputer=si.ChainedImputer(), learner=LinearRegression(labelCol="price", regParam=0.01)
)
r2 = RegressionEvaluator(labelCol="price", metricName="r2").evaluate(pipeline.fit(train).transform(test))
print(f"R squared on held-out rows: {r2:.2f}")

# COMMAND ----------

# MAGIC %md ## Estimate, with standard errors that allow for the gaps

# COMMAND ----------

pooled = si.MultipleImputer(m=5).fit(holed).pool(holed, LinearRegression(labelCol="price"), features=["area"])
print(pooled)
