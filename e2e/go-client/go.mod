module tribune/e2e/go-client

go 1.26.7

require github.com/hashicorp/consul/api v1.34.5
