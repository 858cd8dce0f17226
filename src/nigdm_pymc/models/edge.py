def edge_notice(model, pilot):
    return ""
