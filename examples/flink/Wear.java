import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Counts the strokes of eight synthetic presses, for ever. */
public class Wear {
    public static void main(String[] args) throws Exception {
        DataGeneratorSource<Tuple2<String, Long>> strokes = new DataGeneratorSource<>(
                n -> Tuple2.of("press-" + n % 8, 1L),
                Long.MAX_VALUE,
                RateLimiterStrategy.perSecond(100),
                Types.TUPLE(Types.STRING, Types.LONG));

        StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
        env.fromSource(strokes, WatermarkStrategy.noWatermarks(), "strokes")
                .keyBy(stroke -> stroke.f0)
                .sum(1).name("wear")
                .sinkTo(new DiscardingSink<>()).name("discard");
        env.execute("plant");
    }
}
