"""How fitted estimators become a graph of `specc.exporting`. No fit imports this package."""
