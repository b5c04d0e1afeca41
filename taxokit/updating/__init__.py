"""Changes a trained model: ``continuing`` with new rows, and ``revising`` its taxonomy."""
