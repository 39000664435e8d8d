"""A small knowledge base from the Wikidata and Wikipedia APIs. A build never imports this."""
