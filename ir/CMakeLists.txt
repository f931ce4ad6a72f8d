pbricks_add_layer(pbricks_ir STATIC)
