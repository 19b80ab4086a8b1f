std = "lua54"
max_line_length = 120
read_globals = { "SERVICE_NAME", "SERVICE_PATH" }
