database_name: mdrift
sqlalchemy_uri: postgresql+psycopg2://charts@HOST/DATABASE
expose_in_sqllab: false
allow_dml: false
allow_csv_upload: false
extra: {}
uuid: 971d3029-2319-5f60-8790-a8358eae454d
version: 1.0.0
