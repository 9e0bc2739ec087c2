package shop;

import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.client.ServiceInstance;
import org.springframework.cloud.client.discovery.DiscoveryClient;
import org.springframework.core.env.Environment;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** Says what Spring Cloud Consul has told it. */
@SpringBootApplication
@RestController
public class Shop {
  private final Environment environment;
  private final DiscoveryClient discovery;

  public Shop(Environment environment, DiscoveryClient discovery) {
    this.environment = environment;
    this.discovery = discovery;
  }

  public static void main(String[] arguments) {
    SpringApplication.run(Shop.class, arguments);
  }

  @GetMapping("/greeting")
  String greeting() {
    return environment.getProperty("greeting");
  }

  @GetMapping("/find/{service}")
  List<Integer> ports(@PathVariable String service) {
    return discovery.getInstances(service).stream().map(ServiceInstance::getPort).toList();
  }
}
