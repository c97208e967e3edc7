import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A share group, which keeps no order. Each consumer runs a poll's waiting handlers at once, and its next poll acknowledges them. */
public final class Share {
    public static void main(String[] args) throws Exception {
        try (Admin admin = Admin.create(Job.client("admin."))) {
            var earliest = new AlterConfigOp(new ConfigEntry("share.auto.offset.reset", "earliest"), AlterConfigOp.OpType.SET);
            var group = new ConfigResource(ConfigResource.Type.GROUP, Job.GROUP);
            admin.incrementalAlterConfigs(Map.of(group, List.of(earliest))).all().get();
        }
        Handler handler = new Handler(false);
        Executor executor = executor();
        for (int i = 0; i < Integer.getInteger("consumers"); i++) {
            new Thread(() -> consume(handler, executor)).start();
        }
        Job.answer(handler);
    }

    private static Executor executor() {
        if (Long.getLong("job.waitNanos") == 0) {
            return Runnable::run;
        }
        ThreadFactory threads = Job.threads();
        if (Boolean.getBoolean("virtualThreads")) {
            return task -> threads.newThread(task).start();
        }
        return Executors.newCachedThreadPool(threads);
    }

    private static void consume(Handler handler, Executor executor) {
        Properties settings = Job.client("consumer.");
        settings.put("group.id", Job.GROUP);
        var consumer = new KafkaShareConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.subscribe(List.of(Job.INPUT));
        while (true) {
            var running = new ArrayList<CompletableFuture<Void>>();
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                running.add(CompletableFuture.runAsync(() -> handler.handle(record.value()), executor));
            }
            running.forEach(CompletableFuture::join);
        }
    }
}
