import pandas as pd


def of_month(context):
    """Only the month's flights are kept from each batch, so memory stays small."""
    start = context.period_start
    month = pd.concat(
        batch[(batch.year == start.year) & (batch.month == start.month) & batch.dep_delay.notna()]
        for batch in context.read("flights")
    )
    month["flown_on"] = pd.to_datetime(month[["year", "month", "day"]].astype(int)).dt.date
    routes = month.groupby(["flown_on", "origin", "dest"], as_index=False)
    return routes.agg(flights=("flight", "size"), mean_delay=("dep_delay", "mean"))
