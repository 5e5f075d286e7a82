import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;

/** Reads flags, a pattern and texts from each line, all in hexadecimal. Prints whether each text has a match. */
class Oracle {
    public static void main(String[] args) {
        for (var in = new Scanner(System.in); in.hasNextLine();) {
            var fields = Arrays.stream(in.nextLine().split(",", -1))
                .map(field -> new String(HexFormat.of().parseHex(field), StandardCharsets.UTF_8)).toList();
            var flags = fields.get(0);
            var answer = new StringBuilder();
            try {
                var pattern = Pattern.compile(fields.get(1),
                    (flags.contains("i") ? Pattern.CASE_INSENSITIVE : 0) | (flags.contains("m") ? Pattern.MULTILINE : 0));
                fields.stream().skip(2).forEach(text -> answer.append(pattern.matcher(text).find() + ";"));
            } catch (PatternSyntaxException e) {
                answer.append("refused");
            }
            System.out.println(answer);
        }
    }
}
