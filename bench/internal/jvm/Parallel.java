import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelConsumerOptions.CommitMode;
import io.confluent.parallelconsumer.ParallelConsumerOptions.ProcessingOrder;
import io.confluent.parallelconsumer.ParallelEoSStreamProcessor;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Confluent Parallel Consumer, ordered by key. */
public final class Parallel {
    public static void main(String[] args) throws Exception {
        Properties consumer = Job.client("consumer.");
        consumer.put("group.id", Job.GROUP);
        var options = ParallelConsumerOptions.<String, byte[]>builder()
            .consumer(new KafkaConsumer<>(consumer, new StringDeserializer(), new ByteArrayDeserializer()))
            .ordering(ProcessingOrder.KEY)
            .maxConcurrency(Integer.getInteger("maxConcurrency"))
            .messageBufferSize(Integer.getInteger("messageBufferSize"))
            .commitMode(CommitMode.valueOf(System.getProperty("commitMode")));
        if (Job.EXACTLY_ONCE) {
            Properties producer = Job.client("producer.");
            producer.put("transactional.id", Job.GROUP);
            options.producer(new KafkaProducer<>(producer, new StringSerializer(), new ByteArraySerializer()))
                .commitInterval(Duration.ofMillis(Long.getLong("commitIntervalMs")))
                .allowEagerProcessingDuringTransactionCommit(
                    Boolean.getBoolean("allowEagerProcessingDuringTransactionCommit"));
        }
        // The library's own pool, but for its threads, which it otherwise takes only from JNDI.
        var processor = new ParallelEoSStreamProcessor<>(options.build()) {
            @Override
            protected ThreadPoolExecutor setupWorkerPool(int size) {
                return new ThreadPoolExecutor(size, size, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Job.threads());
            }
        };
        processor.subscribe(List.of(Job.INPUT));

        Handler handler = new Handler(true);
        if (Job.EXACTLY_ONCE) {
            processor.pollAndProduce(polled -> {
                handler.handle(polled.value());
                return new ProducerRecord<>(Job.OUTPUT, polled.key(), Handler.output(polled.value(), 0));
            });
        } else {
            processor.poll(polled -> handler.handle(polled.value()));
        }
        Job.answer(handler);
    }
}
